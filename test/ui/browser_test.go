//go:build ui

package ui_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var screenshots = flag.String("screenshots", "", "A folder for pictures of the pages.")

const wide, narrow = 1280, 390

// tab is a page in a browser of its own. Its spec fails if a script does, or if the content security policy blocks anything.
type tab struct {
	context func() context.Context
	server  server
}

func open(s server) tab {
	GinkgoHelper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		Skip(err.Error())
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(must(program, err)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	browser, closeTab := chromedp.NewContext(allocator)
	t := tab{func() context.Context { return browser }, s}
	t.do(chromedp.EmulateViewport(wide, 800))

	var complaints []string
	var listening sync.WaitGroup
	messages := chromedp.Console(browser)
	listening.Go(func() {
		for message := range messages {
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				complaints = append(complaints, message.Text)
			}
		}
	})
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(t.text("body")())
		}
		_ = chromedp.Cancel(browser) // The next calls end a browser that has not closed.
		closeTab()
		closeBrowser()
		listening.Wait()
		Expect(complaints).To(BeEmpty())
	})
	t.do(chromedp.Navigate(s.link.String()))
	return t
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	Expect(chromedp.Do(t.context(), steps...)).To(Succeed())
}

func evaluate[T any](t tab, format string, args ...any) (T, error) {
	return chromedp.Run(t.context(), chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// visit loads a page of the spec's namespace, as from a shared link.
func (t tab) visit(path string) {
	GinkgoHelper()
	t.do(chromedp.Navigate("http://" + t.server.link.Host + "/ns/" + hub.Name + path))
}

// text returns a function that gives what a reader sees of an element, with single spaces.
func (t tab) text(selector string) func() (string, error) {
	return func() (string, error) {
		text, err := evaluate[string](t, `document.querySelector(%q)?.innerText ?? ""`, selector)
		return strings.Join(strings.Fields(text), " "), err
	}
}

func (t tab) shows(selector string, parts ...string) {
	GinkgoHelper()
	var matchers []OmegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	Eventually(t.text(selector)).Should(And(matchers...))
}

// press uses the keyboard on the link or the button with this text, once that is there and enabled.
func (t tab) press(within, text string) {
	GinkgoHelper()
	Eventually(func() (bool, error) {
		return evaluate[bool](t, `(() => {
			const control = [...document.querySelectorAll(%q + " :is(a, button:enabled)")].find((c) => c.innerText.trim() === %q);
			control?.focus();
			return control === document.activeElement;
		})()`, within, text)
	}).Should(BeTrue(), "%s in %s", text, within)
	t.do(chromedp.KeyEvent("\r"))
}

// act presses a button, expects what the dialog says of it, and confirms.
func (t tab) act(button string, effect ...string) {
	GinkgoHelper()
	t.press("main", button)
	t.shows("dialog[open]", effect...)
	t.press("dialog", button)
	Eventually(t.text("dialog[open]")).Should(BeEmpty())
}

func (t tab) enabledButtons() ([]string, error) {
	return evaluate[[]string](t, `[...document.querySelectorAll("main button:enabled")].map((button) => button.innerText)`)
}

// look checks that the page fits a phone and a laptop, and has no secret. With -screenshots, it keeps pictures.
func (t tab) look(name string) {
	GinkgoHelper()
	Expect(evaluate[string](t, "document.documentElement.outerHTML")).NotTo(ContainSubstring(password))
	for _, view := range []struct {
		width  int64
		scheme string
	}{{narrow, "dark"}, {wide, "light"}} {
		t.do(chromedp.EmulateViewport(view.width, 800))
		must(chromedp.Call(t.context(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}}))
		if *screenshots != "" {
			picture := must(chromedp.Run(t.context(), chromedp.FullScreenshot(100)))
			Expect(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, view.width)), picture, 0o600)).To(Succeed())
		}
		Expect(evaluate[int64](t, "document.documentElement.scrollWidth")).To(BeNumerically("<=", view.width), name)
	}
}
