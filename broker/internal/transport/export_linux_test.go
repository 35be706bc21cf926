package transport

const QuickRead = quickRead
