package adminport

import "testing"

func TestAListenersAddressLeadsToTheListener(t *testing.T) {
	for address, want := range map[string]string{
		"9153":             "http://127.0.0.1:9153",
		":9153":            "http://127.0.0.1:9153",
		"0.0.0.0":          "http://127.0.0.1:8153",
		"[::]:9153":        "http://127.0.0.1:9153",
		"fd00::5":          "http://[fd00::5]:8153",
		"gw.example":       "http://gw.example:8153",
		"https://gw.test/": "https://gw.test",
		"":                 "",
		"10.0.1":           "",
		"10.0.0.5:70000":   "",
	} {
		if got, err := URL(address); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", address, got, err, want)
		}
	}
}
