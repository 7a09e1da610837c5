package measure

import "time"

// Tally sums up results. Its Add method suits [Load.OnResult].
type Tally struct {
	// Limit is the longest wait that counts as prompt.
	Limit time.Duration

	Queries int
	Replied int // with any response code
	// Answered counts the replies that have an answer, and Prompt those of them
	// that came within Limit.
	Answered, Prompt int
	Longest          time.Duration // the longest wait for any reply
}

// Add counts one result.
func (t *Tally) Add(r Result) {
	t.Queries++
	t.Longest = max(t.Longest, r.Wait)
	if r.Reply != nil {
		t.Replied++
	}
	if r.Answered() {
		t.Answered++
		if r.Wait <= t.Limit {
			t.Prompt++
		}
	}
}

// AllPrompt reports whether there were queries, and each was answered in time.
func (t *Tally) AllPrompt() bool { return t.Queries > 0 && t.Prompt == t.Queries }
