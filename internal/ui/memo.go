package ui

import (
	"maps"
	"sync"
	"time"
)

// memoLifetime is how long a page may show a right, or a namespace, that has gone.
const memoLifetime = 30 * time.Second

// memo keeps the hub's answers to what cannot be watched. The zero value is ready to use.
type memo[K comparable, V any] struct {
	mutex   sync.Mutex
	answers map[K]answer[V]
}

type answer[V any] struct {
	value V
	at    time.Time
}

// get keeps no answer that comes with an error.
func (m *memo[K, V]) get(key K, ask func() (V, error)) V {
	m.mutex.Lock()
	maps.DeleteFunc(m.answers, func(_ K, a answer[V]) bool { return time.Since(a.at) > memoLifetime })
	known, found := m.answers[key]
	m.mutex.Unlock()
	if found {
		return known.value
	}
	value, err := ask()
	if err != nil {
		return value
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.answers == nil {
		m.answers = map[K]answer[V]{}
	}
	m.answers[key] = answer[V]{value, time.Now()}
	return value
}
