package node

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoaldb/shoal/mgmt"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error is %v, want one with %q", err, text)
	}
}

func filled(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(content), 0o600))
	}
	return root
}

func emptyDirectory(t *testing.T) *directory {
	d := must(openDirectory(filepath.Join(t.TempDir(), "new")))
	t.Cleanup(func() { _ = d.close() })
	return d
}

func TestDirectoryIsRefusedWithTheReason(t *testing.T) {
	const member = `{"format":1,"cluster":"c","node":2}`
	for reason, files := range map[string]map[string]string{
		"has format 2, newer":   {manifestFile: `{"format":2,"node":"of another type"}`},
		"shoal.json is damaged": {manifestFile: `{"form`},
		"but no shoal.json":     {"replicas/x": ""},
		"has lost replicas/":    {manifestFile: member, "manager/x": ""},
		"has lost manager/":     {manifestFile: member, "replicas/x": ""},
	} {
		_, err := openDirectory(filled(t, files))
		wantError(t, err, reason)
	}

	root := filled(t, map[string]string{manifestFile: member, "manager/x": "", "replicas/x": ""})
	d := must(openDirectory(root))
	wantError(t, d.checkIdentity(mgmt.Identity{Cluster: "d", Node: 2}), "node 2 of cluster c")
	_, err := openDirectory(root)
	wantError(t, err, "in use")
	must(0, d.close())
	must(0, must(openDirectory(root)).close())
}

func TestOnlyAFounderMakesUpAKey(t *testing.T) {
	d, logger := emptyDirectory(t), slog.New(slog.DiscardHandler)
	_, err := d.clusterKey(&Config{Join: []string{"127.0.0.1:1"}})
	wantError(t, err, "SHOAL_CLUSTER_KEY")
	d.Node = 1
	_, err = d.clusterKey(&Config{})
	wantError(t, err, "SHOAL_CLUSTER_KEY")

	d.Node = 0
	made := must(d.clusterKey(&Config{Logger: logger}))
	if again := must(d.clusterKey(&Config{})); len(made) < 20 || again != made {
		t.Errorf("made up %q, then read %q", made, again)
	}
}

func TestMadeUpSecretsLastAndArePrivate(t *testing.T) {
	d, cfg := emptyDirectory(t), &Config{Logger: slog.New(slog.DiscardHandler)}
	const address = "127.0.0.1:3310"
	must(d.clusterKey(cfg))
	password := must(d.rootPassword(cfg, address))
	if login := must(ReadClientFile(d.path(ClientFile))); login != (Login{"root", password, address}) {
		t.Errorf("saved %+v for the password %q", login, password)
	}
	if must(d.rootPassword(cfg, address)) != password ||
		!must(d.rsaKey(cfg)).Equal(must(d.rsaKey(cfg))) ||
		!must(d.clientTLS(cfg, address)).Certificates[0].Leaf.Equal(must(d.clientTLS(cfg, address)).Certificates[0].Leaf) {
		t.Error("a secret changed between starts")
	}
	for _, name := range []string{ClusterKeyFile, ClientFile, tlsKeyFile, rsaKeyFile} {
		if mode := must(os.Stat(d.path(name))).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}

	must(0, d.write(ClientFile, []byte("[client]\nuser=root\n")))
	_, err := d.rootPassword(cfg, address)
	wantError(t, err, "no password")
}

func TestReadClientFile(t *testing.T) {
	for text, want := range map[string]Login{
		"[mysqld]\nskip-networking\nport=1\n[client]\nuser = ann # who\npassword='a b'\n": {User: "ann", Password: "a b"},
		"[client]\npassword=\"a#b; c=d\"\nport=4000\n":                                    {Password: "a#b; c=d", Address: "127.0.0.1:4000"},
	} {
		if got := must(ReadClientFile(filepath.Join(filled(t, map[string]string{"f": text}), "f"))); got != want {
			t.Errorf("%q gives %+v, want %+v", text, got, want)
		}
	}
}
