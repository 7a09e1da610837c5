package report

// The texts, or their beginnings, of the Extended DNS Errors that another
// gateway or a diagnosis has to recognise.
const (
	NotAllowed = "the client's address is outside allow"
	Loop       = "forwarding loop: an upstream sent this query back to the gateway"
	Unserved   = "outside the zones served here: "
	Partial    = "possibly partial: "
)
