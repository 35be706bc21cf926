package where_test

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/internal/where"
)

// A node is a payload before it is written out, so that the twin needs no parser.
type node struct {
	scalar   string // as JSON, however lenient
	keys     []string
	children []*node
	isArray  bool
}

var scalars = strings.Fields(`1 1.0 01 "1" "1.0" "\t1" 2 "2,5" "2,500" -3 .5 nan true "True" null "a" "ab" "a\n" ""
	0x1 "0x3" "1W" "\t" "ba1b"`)

var literals = strings.Fields(`1 "1" "01" "1.0" 2.5 true "a" "ab" "b" null "" "\t"`)

func pick[V any](t *rapid.T, values ...V) V { return rapid.SampledFrom(values).Draw(t, "") }

func drawNode(t *rapid.T, depth int) *node {
	if depth == 0 || depth < 3 && pick(t, true, false) {
		return &node{scalar: pick(t, scalars...)}
	}
	n := &node{isArray: depth < 3 && pick(t, true, false)}
	for range pick(t, 0, 1, 2, 3, 4, 6) {
		n.keys, n.children = append(n.keys, pick(t, "a", "b", "c")), append(n.children, drawNode(t, depth-1))
	}
	return n
}

// write pads the text, since long values and payloads are read in other ways than short ones.
func (n *node) write(padding string) string {
	if n.scalar != "" {
		return n.scalar
	}
	var parts []string
	for i, child := range n.children {
		if n.isArray {
			parts = append(parts, child.write(padding))
		} else {
			parts = append(parts, strconv.Quote(n.keys[i])+":"+child.write(padding))
		}
	}
	if n.isArray {
		return "[" + padding + strings.Join(parts, ",") + "]"
	}
	return "{" + padding + strings.Join(parts, ",") + "}"
}

type twinTest struct {
	steps             []string
	operator, operand string
}

func drawTests(t *rapid.T) (tests []twinTest, object string) {
	var members []string
	for range pick(t, 1, 1, 2, 3) {
		test := twinTest{
			steps: strings.Split(pick(t, "a", "b", "a.b", "a.0", "*", "*.a", "a.*", "a.*.a", "a.*.b", "*.*", "*.*.a"),
				"."),
		}
		test.operator = pick(t, "eq", "eq", "ne", "contains", "lt", "le", "gt", "ge", "exists",
			"contains", "lacks", "in", "bits_set", "bits_clear")
		switch test.operator {
		case "exists":
			test.operand = pick(t, "true", "false")
		case "eq", "ne", "contains", "lacks":
			test.operand = pick(t, literals...)
		case "in":
			test.operand = "[" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(literals), 1, 12).Draw(t, ""), ",") + "]"
		case "bits_set", "bits_clear":
			test.operand = pick(t, "1", "2", "3")
		default:
			test.operand = pick(t, "-3", "0", "1", "2", "2.5")
		}
		tests = append(tests, test)
		members = append(members, fmt.Sprintf(`%q:{%q:%s}`, strings.Join(test.steps, "."), test.operator, test.operand))
	}
	return tests, "{" + strings.Join(members, ",") + "}"
}

func (n *node) child(step string) *node {
	for i := 0; n != nil && i < len(n.children); i++ {
		if n.isArray && step == strconv.Itoa(i) || !n.isArray && step == n.keys[i] {
			return n.children[i]
		}
	}
	return nil
}

// holds takes one step of every path at a time. n is nil for a missing field.
func (n *node) holds(tests []twinTest) bool {
	below := map[string][]twinTest{}
	for _, t := range tests {
		if len(t.steps) > 0 {
			below[t.steps[0]] = append(below[t.steps[0]], twinTest{t.steps[1:], t.operator, t.operand})
		} else if !n.passes(t.operator, t.operand) {
			return false
		}
	}
	for step, tests := range below {
		candidates := []*node{n.child(step)}
		if step == "*" && n != nil && len(n.children) > 0 {
			candidates = n.children
		}
		if !slices.ContainsFunc(candidates, func(child *node) bool { return child.holds(tests) }) {
			return false
		}
	}
	return true
}

func content(scalar string) string {
	if text, err := strconv.Unquote(scalar); err == nil {
		return text
	}
	return scalar
}

func word(scalar string) string {
	return strings.Replace(strings.TrimSpace(content(scalar)), "True", "true", 1)
}

var decimal = regexp.MustCompile(`^-?(\d*\.?\d+|\d+,\d\d?|0x\d)$`)

func numberOf(scalar string) *big.Float {
	if !decimal.MatchString(word(scalar)) {
		return nil
	}
	n, _, _ := big.ParseFloat(strings.Replace(word(scalar), ",", ".", 1), 0, 64, big.ToZero)
	return n
}

func (n *node) passes(operator, operand string) bool {
	if operator == "exists" {
		return (n != nil) == (operand == "true")
	}
	if n == nil || n.scalar == "nan" {
		return false
	}
	x := numberOf(n.scalar)
	y := numberOf(operand)
	quoted := strings.HasPrefix(n.scalar, `"`)
	switch operator {
	case "eq":
		if x != nil && y != nil && (operand[0] != '"' || !quoted && operand != `"01"`) {
			return x.Cmp(y) == 0
		}
		if operand == `"\t"` {
			return n.scalar == operand
		}
		return n.scalar != "" && strings.TrimSuffix(word(n.scalar), ".0") == strings.TrimSuffix(word(operand), ".0")
	case "in":
		listed := strings.Split(strings.Trim(operand, "[]"), ",")
		return slices.ContainsFunc(listed, func(literal string) bool { return n.passes("eq", literal) })
	case "ne":
		if n.scalar == "" || n.scalar == "null" {
			return !n.passes("eq", operand) && (operand == "null" || operand == `""`)
		}
		guess := strings.NewReplacer("true", "1", "1W", "1", "2,500", "2.5")
		x, y = numberOf(guess.Replace(word(n.scalar))), numberOf(guess.Replace(word(operand)))
		return !n.passes("eq", operand) && (x == nil || y == nil || x.Cmp(y) != 0)
	case "lacks":
		return (quoted || n.isArray) && !n.passes("contains", operand)
	case "bits_set", "bits_clear":
		if x == nil || !x.IsInt() || x.Sign() < 0 {
			return false
		}
		bits, _ := x.Uint64()
		mask, _ := y.Uint64()
		return bits&mask == map[string]uint64{"bits_set": mask}[operator]
	case "contains":
		return quoted && strings.Contains(content(n.scalar), content(operand)) ||
			n.isArray && slices.ContainsFunc(n.children, func(element *node) bool {
				return element.passes("eq", operand)
			})
	}
	return x != nil &&
		slices.Contains(map[string][]int{"lt": {-1}, "le": {-1, 0}, "gt": {1}, "ge": {0, 1}}[operator], x.Cmp(y))
}

func TestTheIndexAndItsTestsAgreeWithANaiveTwin(t *testing.T) {
	type entry struct {
		where.Entry[int]
		naive  []twinTest
		tests  where.Tests
		object string
		gone   bool
	}
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		var index where.Index[int]
		entries := make([]entry, pick(t, 1, 2, 80, 80))
		for i := range entries {
			e := &entries[i]
			e.naive, e.object = drawTests(t)
			e.Value, e.tests = i, parse(t, e.object)
			index.Add(&e.Entry, &e.tests)
		}
		for range 6 {
			root := drawNode(t, 3)
			payload := where.NewPayload([]byte(root.write(strings.Repeat(" ", pick(t, 0, 300, where.LargePayload)))))
			found := map[int]bool{}
			for more := true; more; more = payload.AnswerPostponed() {
				index.Preview(&payload, func(i int) { found[i] = true })
			}
			for i := range entries {
				e := &entries[i]
				want := root.holds(e.naive)
				if got := e.tests.Hold(&payload); got != want || want && found[i] == e.gone || found[i] && e.gone {
					t.Fatalf("%s on %s: holds %t, want %t; found %t, removed %t",
						e.object, root.write(""), got, want, found[i], e.gone)
				}
				if want {
					passed++
				} else if e.tests.Failure(&payload) == "" {
					t.Fatalf("%s fails %s for no reason", root.write(""), e.object)
				}
				if !e.gone && pick(t, false, false, false, false, true) {
					index.Remove(&e.Entry)
					e.gone = true
				}
			}
		}
		for i := range entries {
			if !entries[i].gone {
				index.Remove(&entries[i].Entry)
			}
		}
		if !index.Empty() {
			t.Fatal("the index keeps something")
		}
	})
	if passed < 500 {
		t.Errorf("only %d payloads passed", passed)
	}
}

func TestAnIndexVisitsOnlyTheSetsThatAPayloadPasses(t *testing.T) {
	for object, payload := range map[string]string{
		`{"a":{"gt":%d}}`:                 `{"a":1}`,
		`{"a":{"le":%d}}`:                 `{"a":999}`,
		`{"a":{"ge":%d,"le":%[1]d.5}}`:    `{"a":500.2}`,
		`{"kind":"x","a":{"lt":%d}}`:      `{"kind":"x","a":998}`,
		`{"kind":%d,"a":{"gt":0}}`:        `{"kind":7,"a":1}`,
		`{"a":{"contains":%d}}`:           `{"a":[-1,7,"x"]}`,
		`{"a":{"contains":"job %d;"}}`:    `{"a":"job 1000; job 71; job 7"}`,
		`{"v.*.id":%d,"v.*.n":{"ne":-1}}`: `{"v":[{"id":-1},{"id":7,"n":1}]}`,
	} {
		var index where.Index[int]
		for n := range 1000 {
			index.Add(&where.Entry[int]{Value: n}, new(parse(t, fmt.Sprintf(object, n))))
		}
		var visited []int
		index.Find(new(where.NewPayload([]byte(payload))), func(n int) { visited = append(visited, n) })
		if len(visited) > 2 || !slices.ContainsFunc(visited, func(n int) bool {
			return holds(t, fmt.Sprintf(object, n), payload)
		}) {
			t.Errorf("%s among %s visits %d sets", payload, object, len(visited))
		}
	}
}
