package source

// DataError is a failure that lies in a name, its records, or what a server said
// about it. Any other error means that the source could not be reached.
type DataError string

func (e DataError) Error() string { return string(e) }

// The data errors that more than one package can meet.
const (
	ErrTooLong       DataError = "a name would pass 255 octets after renaming"
	ErrTooManyCNAMEs DataError = "too many CNAMEs in a row"
	ErrLoop          DataError = "the CNAMEs form a loop"
)
