//go:build ignore

// Holds no program: it makes the maps and the Go types that all APIs share.
#include "records.h"

EXPORT_TYPE(struct, probe);
EXPORT_TYPE(struct, record);
EXPORT_TYPE(enum, layer);
EXPORT_TYPE(enum, function_flag);
EXPORT_TYPE(enum, probe_flag);
EXPORT_TYPE(enum, result_place);
EXPORT_TYPE(enum, record_kind);
EXPORT_TYPE(enum, loss);
EXPORT_TYPE(enum, edge);
EXPORT_TYPE(enum, alarm);
