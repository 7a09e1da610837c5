package resolver

import (
	"errors"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// Replies that depend on nothing but the query. They are never written to.
var (
	malformed     = &cache.Entry{Answer: wire.Failure(dns.RcodeFormatError, nil)}
	badVersion    = &cache.Entry{Answer: wire.Failure(dns.RcodeBadVers, nil)}
	unknownOpcode = &cache.Entry{Answer: wire.Failure(dns.RcodeNotImplemented, nil)}

	notAllowed  = failure(dns.RcodeRefused, dns.ExtendedErrorCodeProhibited, edns.NotAllowed)
	readOnly    = failure(dns.RcodeRefused, dns.ExtendedErrorCodeNotSupported, "updates and notifications are not accepted")
	noTransfers = failure(dns.RcodeRefused, dns.ExtendedErrorCodeNotSupported, "zone transfers are not offered")
	unannounced = failure(dns.RcodeRefused, dns.ExtendedErrorCodeNotAuthoritative, "not announced")
	otherClass  = failure(dns.RcodeRefused, dns.ExtendedErrorCodeNotSupported, "only class IN is served")

	looped     = failure(dns.RcodeServerFailure, dns.ExtendedErrorCodeOther, edns.Loop)
	sourceDown = failure(dns.RcodeServerFailure, dns.ExtendedErrorCodeNoReachableAuthority, "all upstreams are down")
	overloaded = failure(dns.RcodeServerFailure, dns.ExtendedErrorCodeOther, "too many queries are pending (limits.pending_queries)")
	internal   = failure(dns.RcodeServerFailure, dns.ExtendedErrorCodeOther, "internal error; see the gateway's log")
)

// Notes on answers that are less than they should be.
var (
	noteStale         = &wire.Note{Code: dns.ExtendedErrorCodeStaleAnswer, Text: "the source is not answering"}
	notePartial       = &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + "fetched over UDP"}
	noteCapped        = &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + "the upstream's reply was full"}
	notePeerPartial   = &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + "so the peer says"}
	noteMemberMissing = &wire.Note{Code: dns.ExtendedErrorCodeOther, Text: edns.Partial + "a member is not answering"}
)

// tooLate is the reply to a query whose time ran out in a queue.
var tooLate = failure(dns.RcodeServerFailure, dns.ExtendedErrorCodeNoReachableAuthority, "the upstreams are too slow for the queries that are waiting")

// dataError is a failure that lies in the name or its records, not in
// reaching their source.
type dataError string

func (e dataError) Error() string { return string(e) }

const (
	errTooLong dataError = "a name would pass 255 octets after renaming"
	errChain   dataError = "too many CNAMEs in a row"
)

// maxReason keeps an explanation within a 512-byte reply to most questions.
const maxReason = 220

func failure(rcode int, code uint16, text string) *cache.Entry {
	if len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason-3], "") + "..."
	}
	return &cache.Entry{Answer: wire.Failure(rcode, &wire.Note{Code: code, Text: text})}
}

// servfail explains a failed fetch.
func servfail(err error) *cache.Entry {
	code := dns.ExtendedErrorCodeNoReachableAuthority
	var (
		data  dataError
		rcode upstream.RcodeError
	)
	if errors.As(err, &data) || errors.As(err, &rcode) {
		code = dns.ExtendedErrorCodeOther
	}
	return failure(dns.RcodeServerFailure, code, err.Error())
}

// unserved is the reply to a name outside every zone. It is not NXDOMAIN,
// because musl asks all its nameservers at once and believes the first that
// says so. It lists the zones, since the usual cause is a stub for another.
func unserved(routes []*route) *cache.Entry {
	var zones []string
	for _, rt := range routes[:min(len(routes), maxReason/2)] {
		zones = append(zones, strings.TrimSuffix(rt.zone, "."))
	}
	return failure(dns.RcodeRefused, dns.ExtendedErrorCodeNotAuthoritative, edns.Unserved+strings.Join(zones, " "))
}
