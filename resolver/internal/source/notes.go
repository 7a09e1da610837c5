package source

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// Notes on answers that are less than they should be. They are never changed.
var (
	NoteStale         = &wire.Note{Code: dns.ExtendedErrorCodeStaleAnswer, Text: "the source is not answering"}
	NoteOverUDP       = partial("fetched over UDP")
	NoteCapped        = partial("the upstream's reply was full")
	NoteTooLarge      = partial("the records do not fit in a DNS message")
	NoteHostMissing   = partial("a host name could not be looked up")
	NotePeerPartial   = partial("so the peer says")
	NoteMemberMissing = partial("a member is not answering")
)

func partial(why string) *wire.Note {
	return &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + why}
}

// MaxNote keeps an explanation within a 512-byte reply to most questions.
const MaxNote = 220

// NewNote returns an Extended DNS Error, with its text cut to MaxNote bytes.
func NewNote(code uint16, text string) *wire.Note {
	if len(text) > MaxNote {
		text = strings.ToValidUTF8(text[:MaxNote-3], "") + "..."
	}
	return &wire.Note{Code: code, Text: text}
}
