package config

// mostValues returns a number that text cannot have over twice as many values as.
// Each follows or precedes one of these signs. The library takes some hundred bytes
// a value, so they must be counted before it reads them.
func mostValues(text []byte) (n int) {
	for i, sign := range text {
		switch sign {
		case ',', '[', '{', '?':
			n++
		case '-', ':':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0x80 { // YAML has line breaks beyond ASCII
				n++
			}
		}
	}
	return n
}
