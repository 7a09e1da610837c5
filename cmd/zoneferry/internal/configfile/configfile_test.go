package configfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/zoneferry/zoneferry/gateway"
)

const oneCluster = "clusters: [{name: east, zones: consul, upstreams: 10.0.0.5}]\n"

func mustParse(t *testing.T, name, text string, flags Flags) gateway.Config {
	t.Helper()
	cfg, err := Parse(name, []byte(text), flags)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return cfg
}

func TestEveryFormatAndEncodingGivesTheSameConfig(t *testing.T) {
	want := gateway.Config{
		Listen: []string{":5353"}, Allow: []string{"10.0.0.0/8", "192.0.2.1/32"}, Drain: 10 * time.Second,
		Clusters: []gateway.Cluster{{
			Name: "east", Type: "consul", Zones: []string{"east.internal.", "consul.local."}, Domain: "consul.",
			Upstreams: []string{"10.0.0.5:8600"}, Transport: "tcp", Policy: "fastest", ShortNames: true,
		}},
		Cache:  gateway.Cache{MaxBytes: 16 << 20, Hold: 250 * time.Millisecond, Lease: 30 * time.Second, Stale: time.Hour},
		UDP:    gateway.UDP{MaxSize: 1400, Overflow: "truncate"},
		Limits: gateway.DefaultConfig().Limits, Log: gateway.DefaultConfig().Log,
	}
	for _, name := range []string{"sample.yaml", "sample.json", "sample.toml"} {
		data, err := Read(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for form, text := range map[string]string{
			"plain": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16LE": little, "UTF-16BE": big, "no-break spaces": strings.ReplaceAll(text, " ", "\u00a0"),
		} {
			if got := mustParse(t, strings.ToUpper(name), text, nil); !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %s:\ngot  %+v\nwant %+v", name, form, got, want)
			}
		}
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	for plain, spellings := range map[string][]string{
		"cache: {max_bytes: 1572864}":  {"cache: {max_bytes: 1.5MiB}", "cache: {max_bytes: 1536Ki}", "Cache: {MAX_BYTES: 1.5 mib}"},
		"cache: {max_bytes: 64000000}": {"cache: {max_bytes: 64MB}", "cache: {max_bytes: 64M}", "cache: {max_bytes: 6.4e+07}"},
		"udp: {max_size: 1400}":        {"udp: {max_size: 01400}", "udp: {max_size: '1400'}", "udp: {max_size: 1_400}", "udp: {<<: {max_size: 1400}}"},
		"drain: 90s":                   {"drain: 1m30s", "drain: 1 m 30 s", "drain: 1.5M"},
		"drain: 0s":                    {"drain: 0"},
		"listen: [':53', ':8053']":     {"listen: 53, 8053,", "listen: [053, 08053]"},
		"":                             {"cache:", "drain:", "log: {}", "allow: []", "---\n", "# caf\xe9"},
	} {
		want := mustParse(t, "a.yml", oneCluster+plain, nil)
		for _, spelling := range spellings {
			if got := mustParse(t, "a.yml", oneCluster+spelling, nil); !reflect.DeepEqual(got, want) {
				t.Errorf("%q differs from %q: %+v", spelling, plain, got)
			}
		}
	}
}

func wantOneProblem(t *testing.T, name, text, prefix string) {
	t.Helper()
	_, err := Parse(name, []byte(text), nil)
	if got := fmt.Sprint(err); !strings.HasPrefix(got, prefix) || strings.Contains(got, "\n") {
		t.Errorf("%q:\ngot  %s\nwant one line starting %s", text, got, prefix)
	}
}

func TestABadSettingIsOneProblem(t *testing.T) {
	for text, want := range map[string]string{
		"lisen:":                          `lisen: unknown key; did you mean "listen"?`,
		"cahce: {}":                       `cahce: unknown key; did you mean "cache"?`,
		"cache: {maxBytes: 1MiB}":         `cache.maxBytes: unknown key; did you mean "max_bytes"?`,
		"cache.hold: 1s":                  `cache.hold: unknown key; nest it`,
		"hold: 1s":                        "hold: unknown key; move it to cache.hold",
		"log: {drain: 1s}":                "log.drain: unknown key; move it to the top level",
		"log: {53: x}":                    "log.53: unknown key; remove it, or use one of level, format",
		`"a\nb": 1`:                       `"a\nb": unknown key`,
		"drain: 1s\ndrain: 2s":            "drain: the key appears twice, on lines 2 and 3",
		"drain: 1s\nDrain: 2s":            "drain: the key appears twice",
		"drain: 5":                        "drain: 5 has no unit; write 5s",
		"drain: 1d":                       `drain: "1d" is not a duration`,
		"cache: 5":                        `cache: "5" is not a section`,
		"cache: {max_bytes: lots}":        `cache.max_bytes: "lots" is not a size`,
		"cache: {max_bytes: 9999999999T}": `cache.max_bytes: "9999999999T" is out of range`,
		"udp: {max_size: 1.5}":            "udp.max_size: 1.5 is not a whole number",
		"udp: {max_size: 70000}":          "udp.max_size: 70000 is out of range",
		"admin: false":                    "admin: false was read as a boolean",
		"admin: [a]":                      "admin: a list is not one value",
		"allow: [10.0.0.0/8, 1.10]":       "allow[1]: 1.1 was read as a number",
		"allow: [~]":                      "allow[0]: the entry is empty",
		"---\ndrain: 1s":                  "line 2: a second YAML document",
		"log:\n\tlevel: info":             "line 3: not valid YAML",
	} {
		wantOneProblem(t, "a.yaml", oneCluster+text, want)
	}
}

func TestABadFileIsOneProblem(t *testing.T) {
	const cluster = `"clusters": [{"name": "a", "zones": "a", "upstreams": "b"`
	for _, c := range []struct{ name, text, want string }{
		{"a.yaml", "# nothing", "clusters: there is nothing to serve"},
		{"a.json", "", "clusters: there is nothing to serve"},
		{"a.yaml", "cluster: []", `cluster: unknown key; did you mean "clusters"?`},
		{"a.yaml", "clusters: {east: {}}", "clusters: a set of keys is not a list"},
		{"a.yaml", "clusters: [east]", `clusters[0]: "east" is not a section`},
		{"a.yaml", "clusters: [{name: a, zone: a, upstreams: b}]", `clusters[0].zone: unknown key; did you mean "zones"?`},
		{"a.yaml", "- a", "line 1: the file is not a set of keys"},
		{"a.yaml", "a\x00:\x00", "the file is not UTF-8"},
		{"a.json", "{" + cluster + `, "name": "b"}]}`, "clusters[0].name: the key appears twice"},
		{"a.json", "{" + cluster + `, "short_names": "maybe"}]}`, `clusters[0].short_names: "maybe" is not a boolean`},
		{"a.json", "{" + cluster + "}],\n}", "line 2: not valid JSON"},
		{"a.json", "[]", "the file has a JSON array"},
		{"a.toml", "\ndrain = 5s", "line 2: not valid TOML"},
		{"a.toml", "admin = ''\nadmin = ''", "not valid TOML (key admin is already defined)"},
		{"a.yaml", "```yaml\n" + oneCluster + "```", "the file starts with a Markdown code fence"},
		{"a.conf", oneCluster, "the file's name does not tell its format"},
		{"config", oneCluster, "the file's name does not tell its format"},
	} {
		wantOneProblem(t, c.name, c.text, c.want)
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	for name, value := range map[string]string{
		"LISTEN": "2", "CACHE_HOLD": "2s", "LIMITS_TCP_CONNECTIONS": "2", "PROXY_PROTOCOL_FROM": "10.0.0.1, 10.0.0.2",
		"ADMIN": "", "DRAIN": "",
		"PORT": "tcp://10.0.0.1:53", "CACHE": "x", "CLUSTERS": "x",
	} {
		t.Setenv("ZONEFERRY_"+name, value)
	}
	c := mustParse(t, "a.yaml", oneCluster+"listen: 3\nadmin: 3\ndrain: 3s\ncache: {hold: 3s, stale: 3s}", Flags{"listen": "1"})
	got := fmt.Sprintf("%v %q %v %v %v %v %v", c.Listen, c.Admin, c.Drain, c.Cache.Hold, c.Cache.Stale, c.Limits.TCPConnections, c.ProxyProtocol.From)
	if want := `[:1] "" 3s 2s 3s 2 [10.0.0.1/32 10.0.0.2/32]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReadStopsAtFourMiB(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.yaml")
	for size, refused := range map[int]bool{4 << 20: false, 4<<20 + 1: true} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := Read(path)
		if strings.Contains(fmt.Sprint(err), "larger than 4 MiB") != refused || !refused && len(data) != size {
			t.Errorf("a file of %d bytes gave %d bytes and %v", size, len(data), err)
		}
	}
}

func TestEveryKeyIsDecodable(t *testing.T) {
	var visit func(key string, typ reflect.Type, isSize bool)
	visit = func(key string, typ reflect.Type, isSize bool) {
		switch {
		case typ.Kind() == reflect.Struct:
			for _, f := range fieldsOf(typ) {
				visit(childKey(key, f.name), f.typ, f.isSize)
			}
		case typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Struct:
			visit(key+"[]", typ.Elem(), false)
		default:
			var d decoder
			if d.setting(key, "0", reflect.New(typ).Elem(), isSize); d.problems.Err() != nil {
				t.Errorf("%s cannot be decoded: %v", key, d.problems.Err())
			}
		}
	}
	visit("", reflect.TypeFor[gateway.Config](), false)
}

func FuzzParseGivesAConfigOrAnError(f *testing.F) {
	extensions := []string{".yaml", ".json", ".toml"}
	for i, extension := range extensions {
		data, err := Read("testdata/sample" + extension)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, format uint8, data []byte) {
		cfg, err := Parse("a"+extensions[int(format)%len(extensions)], data, nil)
		if err != nil {
			return
		}
		if again, err := cfg.Normalize(); err != nil || !reflect.DeepEqual(again, cfg) {
			t.Errorf("%+v is not canonical: %+v, %v", cfg, again, err)
		}
	})
}
