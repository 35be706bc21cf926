package main

// A crowd is waits that stay pending, each on a class of its own. They are
// spread over connections because Attesa limits a client's waits, and Mosquitto
// searches a client's subscriptions one by one.
type crowd struct {
	*trial
	arm      func(client, class)
	holders  []connection
	groups   []int   // one for each holder that has its waits
	baseline float64 // resident bytes with none pending
}

func (t *trial) crowdOf(waits int, arm func(client, class)) (*crowd, error) {
	holders, err := t.connect(waits / t.waitsPerConnection)
	return &crowd{trial: t, arm: arm, holders: holders, baseline: t.resident()}, err
}

// growTo arms more waits, and returns the resident bytes for each of all so far.
func (c *crowd) growTo(waits int) (float64, error) {
	for _, holder := range c.holders[len(c.groups) : waits/c.waitsPerConnection] {
		group, armed := c.group(), 0
		c.groups = append(c.groups, group)
		for confirmed := range c.waitsPerConnection {
			for ; armed < min(confirmed+c.inFlight, c.waitsPerConnection); armed++ {
				c.arm(holder.client, class{group, armed})
			}
			if err := holder.confirmation(); err != nil {
				return 0, err
			}
		}
	}
	return (c.resident() - c.baseline) / float64(waits), nil
}

// sample shows that the waits were really there, by ending each holder's
// oldest and newest.
func (c *crowd) sample() error {
	publisher, err := c.publisher()
	if err != nil {
		return err
	}
	for i, group := range c.groups {
		for _, k := range []class{{group, 0}, {group, c.waitsPerConnection - 1}} {
			publisher.publish(k, k.value())
			if err := publisher.socket.flush(); err != nil {
				return err
			}
			if err := c.holders[i].delivery(k); err != nil {
				return err
			}
		}
	}
	return nil
}
