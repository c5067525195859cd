package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cli/browser"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/ui"
	"github.com/sluice-fleet/sluice/internal/ui/page"
)

// defaultUIPort is fixed, so that a link to a page works for a colleague who runs the same command.
const defaultUIPort = 7584

func (s *session) uiCommand() *cobra.Command {
	var port uint16
	var noBrowser bool
	command := &cobra.Command{
		Use:   "ui",
		Short: "See the fleet in a browser, and steer its runs",
		Long: "See the fleet in a browser, and steer its runs.\n\n" +
			"The plugin serves the pages on this machine, with your kubeconfig and your\n" +
			"rights, until Ctrl-C. Nothing is installed on the hub.",
		Example: "  kubectl sluice ui\n  kubectl sluice ui -n shop --no-browser --port 8080",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if s.format != "" {
				return usageError(command, errors.New("ui takes no --output"))
			}
			listener, err := listenOnLoopback(command.Context(), port)
			if err != nil && !command.Flags().Changed("port") {
				listener, err = listenOnLoopback(command.Context(), 0)
			}
			if err != nil {
				return fmt.Errorf("%w; pick another --port", err)
			}
			defer listener.Close()
			return s.serveUI(command.Context(), listener, !noBrowser)
		},
	}
	command.Flags().Uint16Var(&port, "port", defaultUIPort, "The port on 127.0.0.1; 0 for any. If the default is taken, any other is used")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "Only print the link")
	return command
}

func listenOnLoopback(ctx context.Context, port uint16) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
}

func (s *session) serveUI(ctx context.Context, listener net.Listener, openBrowser bool) error {
	// A wrong context is better told here than on a page. A wrong namespace can be switched there.
	if err := s.hub.List(ctx, &fleetv1.PlacementList{}, s.hub.In(), client.Limit(1)); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	pages := ui.NewServer(ctx, ui.Options{Hub: s.hub, ManagedBy: managedByPlugin, Address: listener.Addr().String(), Token: rand.Text()})
	defer pages.Wait()
	defer cancel()

	// A browser sends a fragment to no server, and the page takes it out of the address.
	link := fmt.Sprintf("http://%s%s#token=%s", pages.Address, page.Location{Namespace: s.hub.Namespace}.Path(), pages.Token)
	s.out.Printf("%s", link)
	s.notes.Printf("Whoever opens this link on this machine acts as you. Ctrl-C ends it.")
	if openBrowser {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		go func() { // Some browsers return only when they are closed.
			if err := browser.OpenURL(link); err != nil {
				s.warn("no browser could be opened, so open the link yourself: %v", err)
			}
		}()
	}
	server := &http.Server{Handler: pages.Handler(), ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	stopped := make(chan error, 1)
	context.AfterFunc(ctx, func() {
		// An action that is under way may finish.
		ctx, cancel := kube.CleanupContext(ctx)
		defer cancel()
		stopped <- server.Shutdown(ctx)
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-stopped
}
