package source

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// Notes on answers that are less than they should be. They are never changed.
var (
	NoteStale         = &wire.Note{Code: dns.ExtendedErrorCodeStaleAnswer, Text: "the source is not answering"}
	NoteOverUDP       = partial("fetched over UDP")
	NoteCapped        = partial("the upstream's reply was full")
	NotePeerPartial   = partial("so the peer says")
	NoteMemberMissing = partial("a member is not answering")
)

func partial(why string) *wire.Note {
	return &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + why}
}
