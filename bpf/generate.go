package bpf

//go:generate ./compile.sh follow Follow -type change -type change_kind
//go:generate ./compile.sh records Calls -type probe -type record -type stack -type stack_part -type stack_rule -type layer -type function_flag -type probe_flag -type result_place -type record_kind -type loss -type edge -type alarm
//go:generate ./compile.sh mpi MPI -type family -type meaning -type shape -type trait -type mpi_record_kind -type mpi_note -type special_rank -type definition -type pool -type variable -type status -type mpi_call -type mpi_request -type mpi_comm -type mpi_members
