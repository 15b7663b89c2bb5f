# `make test` asks the questions only of DuckDB.
.PHONY: spark
spark:
	../scripts/setup.sh spark
	go test -count 1 . -spark
