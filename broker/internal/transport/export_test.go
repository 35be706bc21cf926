package transport

const ManyWoken = manyWoken

var ErrNoWebSocket = errNoWebSocket
