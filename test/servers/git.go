package servers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/cgi"
	"os"
	"os/exec"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Git is one repository, with the branch main.
type Git struct{ Dir string }

var gitEnvironment = []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}

// NewGit makes an empty repository in an empty folder.
func NewGit(ctx context.Context, dir string) (Git, error) {
	g := Git{dir}
	_, err := g.Run(ctx, "init", "--initial-branch=main")
	return g, err
}

// Run runs git in the repository.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = g.Dir, gitEnvironment
	return output(cmd)
}

// Commit adds files to what the folder has, and returns the commit.
func (g Git) Commit(ctx context.Context, files Files) (string, error) {
	if err := files.WriteTo(g.Dir); err != nil {
		return "", err
	}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--allow-empty", "--message=change"}} {
		if _, err := g.Run(ctx, args...); err != nil {
			return "", err
		}
	}
	return g.Run(ctx, "rev-parse", "HEAD")
}

// Serve runs `git http-backend`. The repository is at the server's URL.
func (g Git) Serve(secure bool) (*HTTP, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	environment := append([]string{"GIT_PROJECT_ROOT=" + g.Dir, "GIT_HTTP_EXPORT_ALL=1"}, gitEnvironment...)
	return Serve(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: environment, Stderr: io.Discard}, secure), nil
}

// SSH is a server that runs `git upload-pack` for one key. Close it.
type SSH struct {
	net.Listener
	URL string
	// Identity and KnownHosts are for a source's Secret.
	Identity, KnownHosts string
}

// NewKey returns a key, and it as a file.
func NewKey() (ssh.Signer, string, error) {
	_, key, _ := ed25519.GenerateKey(rand.Reader) // The reader never fails.
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, "", err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return signer, string(pem.EncodeToMemory(block)), err
}

// ServeSSH starts a server.
func (g Git) ServeSSH(ctx context.Context) (*SSH, error) {
	hostKey, _, hostErr := NewKey()
	userKey, identity, userErr := NewKey()
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err := cmp.Or(hostErr, userErr, err); err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), userKey.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go g.serveConnection(ctx, connection, config)
		}
	}()
	address := listener.Addr().String()
	return &SSH{listener, "ssh://git@" + address + "/fleet.git", identity, knownhosts.Line([]string{address}, hostKey.PublicKey())}, nil
}

// serveConnection ignores errors, which the client sees for itself.
func (g Git) serveConnection(ctx context.Context, connection net.Conn, config *ssh.ServerConfig) {
	defer connection.Close()
	_, sessions, requests, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for session := range sessions {
		channel, requests, err := session.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			if _ = request.Reply(request.Type == "exec", nil); request.Type == "exec" {
				cmd := exec.CommandContext(ctx, "git", "upload-pack", g.Dir)
				cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = gitEnvironment, channel, channel, channel.Stderr()
				_ = cmd.Run()
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				_ = channel.Close()
			}
		}
	}
}
