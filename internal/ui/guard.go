package ui

import (
	"crypto/subtle"
	"net"
	"net/http"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard keeps other sites out: those that have their own name resolve to this machine, and those that send a form here.
func guard(address string, next http.Handler) http.Handler {
	_, port, _ := net.SplitHostPort(address) // It is a listener's.
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentSecurityPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		if r.Host != address && r.Host != net.JoinHostPort("localhost", port) {
			http.Error(w, "This server answers only as "+address+".", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireToken takes it from a header. A browser would send a cookie to every other port of this machine too.
func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "Open the link that kubectl sluice ui has printed. It is new at each launch.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
