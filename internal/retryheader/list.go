package retryheader

import (
	"strings"
	"time"
)

// maxItems is the most items that are read from one header.
const maxItems = 16

// TrimValue strips the spaces and quotes that some servers put around a value.
func TrimValue(value string) string { return strings.Trim(value, " \t\"") }

// splitItems returns the comma-separated items in the lines of a header.
func splitItems(lines []string) (items []string) {
	for _, rest := range lines {
		for strings.TrimLeft(rest, " \t") != "" {
			if len(items) == maxItems {
				return items
			}
			var item string
			item, rest = cutItem(rest)
			items = append(items, item)
		}
	}
	return items
}

// cutItem cuts line at its first comma, unless that is inside a date or a quoted name.
func cutItem(line string) (item, rest string) {
	item, rest, _ = strings.Cut(line, ",")
	following, afterFollowing, _ := strings.Cut(rest, ",")
	isInsideName := strings.Count(item, `"`) == 1 && strings.Contains(following, `";`) // as in `"a,b";r=1`
	if !isInsideName && !isWeekday(item) {
		return item, rest
	}
	return line[:min(len(item)+1+len(following), len(line))], afterFollowing
}

func isWeekday(text string) bool {
	const abbreviationLength = 3
	text = TrimValue(text)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); strings.EqualFold(text, name[:abbreviationLength]) || strings.EqualFold(text, name) {
			return true
		}
	}
	return false
}

// getItem returns "" if there is no item at index.
func getItem(items []string, index int) string {
	if index >= len(items) {
		return ""
	}
	return items[index]
}

func stripParameters(item string) string {
	value, _, _ := strings.Cut(item, ";")
	return TrimValue(value)
}

// getParameter returns the value of key in an item such as `100;w=60`, or "".
func getParameter(item, key string) string {
	for part := range strings.SplitSeq(item, ";") {
		if name, value, found := strings.Cut(part, "="); found && strings.EqualFold(TrimValue(name), key) {
			return TrimValue(value)
		}
	}
	return ""
}
