package report

import "time"

// The states of a peer, besides Up and Down.
const (
	Unheard = "unheard" // it has never sent a snapshot
	Self    = "self"    // the address leads to our own cluster
)

// Federation is a gateway's view of its peers.
type Federation struct {
	Listen      string    `json:"listen"`
	Advertise   string    `json:"advertise"`
	Announced   []string  `json:"announced"`
	Accept      []string  `json:"accept"`
	CertExpires time.Time `json:"cert_expires"`
	Peers       []Peer    `json:"peers"`
	Subscribers int       `json:"subscribers"`
	Refused     uint64    `json:"refused"`
	Refusals    []Refusal `json:"refusals"` // the latest of those that differ
}

// Peer is one address that the gateway dials.
type Peer struct {
	Address     string    `json:"address"`
	State       string    `json:"state"`
	Problem     string    `json:"problem,omitempty"`
	Configured  bool      `json:"configured"`
	Zones       []string  `json:"zones"`
	RTTSeconds  float64   `json:"rtt_seconds"`
	CertExpires time.Time `json:"cert_expires,omitzero"`
}

// Refusal is something that a peer did and was not allowed to.
type Refusal struct {
	From   string    `json:"from"`
	Reason string    `json:"reason"`
	Last   time.Time `json:"last"`
}
