package broker

import "time"

// UseGoroutines makes the brokers that start from now on give each connection a
// goroutine, as they do on other systems than Linux.
func UseGoroutines() { loops = 0 }

func init() { figuresInterval = 20 * time.Millisecond }
