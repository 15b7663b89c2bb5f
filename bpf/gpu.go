package bpf

//go:generate ./compile.sh gpu GPU -type gpu_meaning -type gpu_list -type gpu_call -type gpu_item
//go:generate ./compile.sh region Region -type region_shape -type region_limit -type region_mark
