package where

// This file notices a field that is there under another letter case.

import "strings"

// inOtherCase returns how the payload spells a path that leads nowhere, if only the case of its letters differs.
func (find finder) inOtherCase(path Path) (spelt string, ok bool) {
	for _, root := range find("") {
		if steps, ok := root.inAnyCase(path); ok {
			return strings.Join(steps, "."), true
		}
	}
	return "", false
}

func (v place) inAnyCase(path Path) (steps []string, ok bool) {
	for start := 0; start < len(path); {
		end := path.stepEnd(start)
		step := path[start:end]
		next := v.at(step)
		if object := v.container().json; !next.found() && object.IsObject() {
			for key := range object.Each {
				if strings.EqualFold(key.Text(), step.asKey()) {
					step = Path(strings.ReplaceAll(key.Text(), ".", `\.`))
					next = v.at(step)
					break
				}
			}
		}
		if !next.found() {
			return nil, false
		}
		v, steps, start = next, append(steps, string(step)), end+1
	}
	return steps, true
}
