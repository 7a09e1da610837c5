package forward

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/consulprobe"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

const (
	// Without the API, a verdict on a datacenter is kept for datacenterMemory.
	// A search list asks for each of a client's short names several times.
	datacenterMemory = 5 * time.Second
	maxDatacenters   = 1024
	// Consul denies an unknown datacenter at once. If it is silent for
	// datacenterWait, it is trying to reach one that it knows.
	datacenterWait = 400 * time.Millisecond
)

type datacenterVerdict struct {
	exists bool
	at     time.Time
}

// isDatacenter reports whether a label names a datacenter. Known is the API's
// list, or nil.
func (s *Source) isDatacenter(label string, known []string, domain string, q source.Question) bool {
	if known != nil {
		return slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, label) })
	}
	verdict, ok := s.datacenters.Get(label)
	if ok && time.Since(verdict.at) < datacenterMemory {
		return verdict.exists
	}
	if soon := time.Now().Add(datacenterWait); soon.Before(q.Deadline) {
		q.Deadline = soon
	}
	// Every datacenter has the service that lists its servers.
	reply, err := s.exchange(consulprobe.Name(dnsname.Join(label+".", domain)), dns.TypeA, &q)
	_, refused := errors.AsType[source.DataError](err) // Consul 1.7 says SERVFAIL.
	if err != nil && !refused {
		return true
	}
	exists := !refused && reply.Msg.Rcode == dns.RcodeSuccess
	s.datacenters.Add(label, datacenterVerdict{exists: exists, at: time.Now()})
	return exists
}
