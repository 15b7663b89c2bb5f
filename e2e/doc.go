// Package e2e tests the dmbpf binary on real jobs. It holds nothing but tests.
package e2e
