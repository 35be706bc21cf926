package link

import "github.com/attesa-mqtt/attesa/internal/wire"

// Unconfirmed is the code of a [Plain] publish that was not refused: it has taken
// effect, or may have, but is not safe. It is no code of the protocol.
const Unconfirmed wire.Code = "unconfirmed"
