// Package fleet runs Postrider as replicas, each a process, for tests that kill or replace them. It needs Linux.
package fleet
