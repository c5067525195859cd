apiVersion: v2
name: shop
version: 1.0.0
appVersion: "1"
kubeVersion: ">=1.25.0-0"
dependencies:
- {name: cache, version: 0.1.0, condition: cache.enabled}
- {name: cache, version: 0.1.0, alias: sessions, condition: sessions.enabled}
