// Package bpf holds the kernel-side programs, with their generated objects and bindings.
package bpf
