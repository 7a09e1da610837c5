package report

// ServicesRequest narrows a listing. Its zero value lists everything.
type ServicesRequest struct {
	// Pattern is a service's name, in which * stands for any text.
	Pattern string
	// OnlyIn keeps the services that this zone has, and no other does.
	OnlyIn string
}

// Services is the services that can be resolved from a gateway.
type Services struct {
	Services []Service `json:"services"`
	// Zones is the zones that were listed: one for each cluster.
	Zones    []string       `json:"zones"`
	Unlisted []UnlistedZone `json:"unlisted"`
}

// Service is one service, and the zones of the clusters that have it.
type Service struct {
	Name  string   `json:"name"`
	Zones []string `json:"zones"`
}

// UnlistedZone is a zone whose services could not be listed.
type UnlistedZone struct {
	Zone   string `json:"zone"`
	Reason string `json:"reason"`
}
