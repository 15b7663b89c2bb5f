package bpf

//go:generate ./compile.sh follow Follow -type change -type change_kind
//go:generate ./compile.sh records Calls -type probe -type record -type stack -type stack_part -type stack_rule -type layer -type function_flag -type probe_flag -type result_place -type record_kind -type loss -type edge -type alarm
//go:generate ./compile.sh mpi MPI -type family -type meaning -type shape -type trait -type mpi_record_kind -type mpi_note -type special_rank -type definition -type pool -type variable -type status -type mpi_call -type mpi_request -type mpi_comm -type mpi_members
//go:generate ./compile.sh gpu GPU -type gpu_meaning -type gpu_list -type gpu_call -type gpu_item
//go:generate ./compile.sh region Region -type region_shape -type region_limit -type region_mark
//go:generate ./compile.sh net Net -type endpoint -type flow -type totals
//go:generate ./compile.sh peek Peek -type sighting -type entered
