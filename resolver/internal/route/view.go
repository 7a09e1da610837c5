package route

// View is who is asking, as far as that can change an answer.
type View struct {
	// ID is part of the cache key of a derived answer. It is never 0, which
	// stands for a source's own answer.
	ID uint16
	// Outsider is true for a peer, and for a client of export_listen.
	Outsider bool
	// Names are those in a peer's certificate, or else rules.Anonymous.
	Names []string
	// Announced reports whether a peer may ask in a zone. It is nil for others.
	Announced func(zone string) bool
	// Untranslated is for the gateway's own lookups on an outsider's behalf. They
	// see what an insider would, with no address translated or withheld.
	Untranslated bool
}

// MayAsk reports whether an outsider may put a question to a route, which may be
// nil. Outsiders get only the gateway's own clusters. Otherwise it would pass on
// what a peer exported to it alone.
func (v *View) MayAsk(rt *Route) bool {
	switch {
	case rt == nil:
		return false
	case v.Announced != nil:
		return rt.Local && !rt.Reverse && v.Announced(rt.Zone)
	case rt.Group != nil:
		return rt.Group.HasLocalMember
	}
	return rt.Local && rt.Untranslate == nil
}

// MayFollow reports whether an alias into a route is followed for this asker. A
// query crosses one link at most, and a peer has groups of its own.
func (v *View) MayFollow(rt *Route) bool {
	return !v.Outsider || rt.Local || v.MayAsk(rt)
}

// Filters reports whether the asker gets something other than the source's own
// answer, for any name on the route.
func (v *View) Filters(rt *Route) bool {
	if v.Outsider {
		// A zone without exports can still name a host that another zone hides.
		return rt.Table.HasExports && rt.Group == nil
	}
	return rt.FiltersAddresses && !v.Untranslated
}
