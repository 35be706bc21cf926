package waiter_test

import "testing"

func TestCancellingByPrefixReachesOnlyTheUsersOwnWaits(t *testing.T) {
	t.Parallel()
	b := startOn(t, t.TempDir(), "users:\n"+stationUser("ann", "a", "a")+stationUser("bob", "a", "a"))
	ann, bob := newStation(t, b.Address, "ann"), newStation(t, b.Address, "bob")
	ann.ask(`"id":"job-1","message_class":"a","durable":true`)
	ann.ask(`"id":"other","message_class":"a"`)
	bob.PublishMessage(bob.request("cancel", `"id_prefix":"","ack":true`))
	same(t, "another user's", bob.Expect("done").Cancelled, 0)
	bob.PublishMessage(bob.request("cancel", `"id_prefix":"","target":"attesa/reply/ann"`))
	bob.ExpectRejected("not_authorized")

	ann.PublishMessage(ann.request("cancel", `"id_prefix":"job-"`))
	same(t, "cancelled", ann.Expect("cancelled").ID, "job-1")
	bob.Publish("a", "1")
	same(t, "left", ann.Expect("matched").ID, "other")
}
