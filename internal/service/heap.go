package service

// headroom is never touched, so it takes no memory, but the collector counts it as live. A service's
// heap is a few megabytes, and without this it would be collected many times a second under load.
// Raising GOGC instead would multiply the memory of a matcher that holds a million filters.
var headroom []byte

// ReserveHeadroom lets the process's heap grow by 32 MiB more between collections.
func ReserveHeadroom() {
	if headroom == nil {
		headroom = make([]byte, 32<<20)
	}
}
