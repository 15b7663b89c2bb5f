package bpf

//go:generate ./compile.sh peek Peek -type sighting -type entered
