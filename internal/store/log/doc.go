// Package log keeps keys and queues of bytes in a row of append-only files. It
// does not know what the bytes mean. docs/internals/storage.md has the format.
//
// A change goes one way. [Log.Apply] adds its batch to a list in memory, and
// never waits for the disk. The writer, one goroutine, appends all that has
// gathered to the log, and notes in the index where each thing now is. The
// syncer, another, syncs what was written, so a sync holds up only those who
// need one, and all of them share it. Changes reach the log in the order of
// their calls, and whatever a crash leaves is a prefix of them that ends with a
// whole batch. Only on a failing disk may a save pass the batches before it.
//
// The log's files are its segments. Space comes back by compaction: the writer
// copies what still counts from the oldest segment to the newest, and the
// oldest is removed. Because it is always the oldest, a deletion never has to be
// copied: whatever it deleted has gone before it.
//
// Damage costs only the ops that it hit. Each segment has an outline in another
// file, which says what its ops were, and from which the segment is mended in place.
//
// Values stay on disk. Memory holds a place for each key, and for each queue one
// range of indexes for each segment that it has entries in.
package log
