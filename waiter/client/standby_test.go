package client

import "testing"

func TestADurableWaitOutlastsAStandbysRefusalThatComesBeforeItsStatus(t *testing.T) {
	p := startPuppet(t)
	w, _ := p.arm(connectTo(t, p.address), "attesa/wait", durably("d"))
	p.announce("online", "second")
	p.answer(p.expect("attesa/wait"), `"status":"rejected","error":{"code":"unsupported","standby":true}`)
	p.answer(p.expect("attesa/wait"), `"status":"matched","value":["kept"]`)
	expectValue(t, w, "kept")
}
