package postgres

// Packed carries many byte strings in one binary parameter, at a third of the
// cost of a bytea array, which travels as hex text. Pass Bytes, Starts and
// Lengths, unnest the last two, and cut with substring($1::bytea FROM start FOR length).
type Packed struct {
	bytes           []byte
	Starts, Lengths []int32
}

// Add appends one item.
func (p *Packed) Add(item []byte) {
	p.Starts = append(p.Starts, int32(len(p.bytes))+1)
	p.Lengths = append(p.Lengths, int32(len(item)))
	p.bytes = append(p.bytes, item...)
}

// Bytes returns the items end to end. It is never nil, which would be NULL.
func (p *Packed) Bytes() []byte {
	if p.bytes == nil {
		return []byte{}
	}
	return p.bytes
}
