package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its blocks of code.
func prose(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		earlier := seen[name]
		seen[name]++
		if earlier > 0 {
			name = fmt.Sprint(name, "-", earlier)
		}
		names = append(names, name)
	}
	return names
}

// relativeLinks returns the targets of a page's links and images, but for those with a scheme.
func relativeLinks(page string) (targets []string) {
	for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page, ""), -1) {
		if !strings.Contains(found[1], ":") {
			targets = append(targets, found[1])
		}
	}
	return targets
}

func pagesIn(t *testing.T, dir string) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root, dir, "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return pages
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	for _, page := range slices.Concat(pagesIn(t, "."), pagesIn(t, "docs"), pagesIn(t, "docs/internals")) {
		for _, target := range relativeLinks(prose(t, page)) {
			file, anchor, hasAnchor := strings.Cut(target, "#")
			path := page
			if file != "" {
				path = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if hasAnchor && !slices.Contains(anchors(prose(t, path)), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page, target)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	targets := relativeLinks(prose(t, filepath.Join(root, "README.md")))
	for _, page := range pagesIn(t, "docs") {
		if name := "docs/" + filepath.Base(page); !slices.Contains(targets, name) {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}
