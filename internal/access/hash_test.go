package access

import (
	"strings"
	"testing"
)

// mosquittoHashes are what mosquitto_passwd made of "secret".
var mosquittoHashes = map[string]string{
	"$6$": "$6$JEXYYnBWFkyTlEJn$" +
		"D5iHw1roJorMJd4UqGqguIF4ImHW45lb+H1oIDRkmXLoT+XgJc/5WfgU/uxfOV0/huT04xPhSInps/YL7c4XVg==",
	"$7$": "$7$101$+ZvnFpdkNF5ZNZDM$" +
		"PGwdu/ueyuWCkEzjonCbKfEuR9IYxDKSCka5we/Fg8dcsQKCx8CUB+fsVp4DVGAbOZl4EZM/tZN7AyWoffJMvQ==",
}

const argon2Hash = "$argon2id$v=19$m=256,t=2,p=1$c29tZXNhbHQ$nf65EOgLrQMR/uIPnA4rEsF5h7TKyQwu9U1bMCHGi/4"

func TestEachKindOfHashMatchesItsPasswordAlone(t *testing.T) {
	generated, hash := Generate()
	if other, _ := Generate(); other == generated || len(generated) < 26 {
		t.Errorf("generated %q and %q", generated, other)
	}
	for hash, password := range map[string]string{
		mosquittoHashes["$6$"]: "secret",
		mosquittoHashes["$7$"]: "secret",
		argon2Hash:             "password",
		hash:                   generated,
	} {
		if err := CheckHash(hash); err != nil || !matchesHash(hash, []byte(password)) {
			t.Errorf("%s does not match its password: %v", hash, err)
		}
		for _, wrong := range []string{"", password + " ", password[1:], hash} {
			if matchesHash(hash, []byte(wrong)) {
				t.Errorf("%s matches %q", hash, wrong)
			}
		}
	}
}

func TestAHashThatIsCutOrTooCostlyIsRefused(t *testing.T) {
	six, seven := mosquittoHashes["$6$"], mosquittoHashes["$7$"]
	for _, hash := range []string{
		"", "secret", "$6$", "$7$101$$", six[:len(six)-6], seven[:len(seven)-6], six + "$", argon2Hash[:45],
		strings.Replace(seven, "$101$", "$0$", 1), strings.Replace(seven, "$101$", "$99999999999$", 1),
		strings.Replace(argon2Hash, "m=256", "m=4194304", 1), strings.Replace(argon2Hash, "p=1", "p=0", 1),
	} {
		if CheckHash(hash) == nil || matchesHash(hash, []byte("secret")) {
			t.Errorf("%q passes", hash)
		}
	}
}
