package access

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// The forms of a hash. All but bcrypt are Mosquitto's.
var (
	bcryptForm = regexp.MustCompile(`^\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{53}$`)
	sha512Form = regexp.MustCompile(`^\$6\$([^$]+)\$([^$]+)$`)
	pbkdf2Form = regexp.MustCompile(`^\$7\$([1-9]\d{0,6})\$([^$]+)\$([^$]+)$`)
	argon2Form = regexp.MustCompile(`^\$argon2id\$v=19\$m=([1-9]\d{0,8}),t=([1-9]\d?),p=([1-9]\d?)\$([^$]+)\$([^$]+)$`)
)

const (
	maxArgon2KiB = 256 << 10
	minArgon2Sum = 16
)

var errNotAHash = errors.New(`expected a bcrypt hash of 60 characters that starts with "$2", ` +
	`or all of one of Mosquitto's ("$6$", "$7$" or "$argon2id$")`)

// CheckHash refuses text that cannot be a user's password_hash, without quoting it.
func CheckHash(hash string) error {
	_, err := parseHash(hash)
	return err
}

func matchesHash(hash string, password []byte) bool {
	matches, err := parseHash(hash)
	return err == nil && matches(password)
}

func parseHash(hash string) (matches func(password []byte) bool, err error) {
	if bcryptForm.MatchString(hash) {
		return func(password []byte) bool { return bcrypt.CompareHashAndPassword([]byte(hash), password) == nil }, nil
	}
	if m := sha512Form.FindStringSubmatch(hash); m != nil {
		return salted(m[1], m[2], sha512.Size, func(password, salt []byte, _ int) []byte {
			sum := sha512.Sum512(slices.Concat(password, salt))
			return sum[:]
		})
	}
	if m := pbkdf2Form.FindStringSubmatch(hash); m != nil {
		return salted(m[2], m[3], sha512.Size, func(password, salt []byte, size int) []byte {
			sum, _ := pbkdf2.Key(sha512.New, string(password), salt, int(number(m[1])), size) // nil matches nothing
			return sum
		})
	}
	if m := argon2Form.FindStringSubmatch(hash); m != nil {
		kib := number(m[1])
		passes := number(m[2])
		lanes := uint8(number(m[3]))
		if kib > maxArgon2KiB {
			return nil, fmt.Errorf("this Argon2 hash would take over %d MiB for each login", maxArgon2KiB>>10)
		}
		return salted(m[4], m[5], minArgon2Sum, func(password, salt []byte, size int) []byte {
			return argon2.IDKey(password, salt, passes, kib, lanes, uint32(size))
		})
	}
	return nil, errNotAHash
}

// salted reads a salt and a sum in base64, and compares the sum with what derive makes.
func salted(
	salt64, sum64 string, minSize int, derive func(password, salt []byte, size int) []byte,
) (func([]byte) bool, error) {
	salt, saltErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(salt64, "="))
	sum, sumErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(sum64, "="))
	if saltErr != nil || sumErr != nil || len(sum) < minSize || len(sum) > sha512.Size {
		return nil, errNotAHash
	}
	return func(password []byte) bool {
		return subtle.ConstantTimeCompare(derive(password, salt, len(sum)), sum) == 1
	}, nil
}

// number reads digits that a form has already bounded.
func number(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 10, 32)
	return uint32(n)
}

// Generate returns a random password and its hash. With 128 bits or more in the
// password, the hash need not be slow.
func Generate() (password, hash string) {
	password = rand.Text()
	salt := []byte(rand.Text()[:12])
	sum := sha512.Sum512(slices.Concat([]byte(password), salt))
	return password, "$6$" + base64.StdEncoding.EncodeToString(salt) + "$" + base64.StdEncoding.EncodeToString(sum[:])
}
