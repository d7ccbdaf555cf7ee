// Package faults breaks a running Postrider on purpose, and checks that nothing is lost.
// Its tests need Linux. docs/reliability.md says what they do and how to run more of them.
package faults
