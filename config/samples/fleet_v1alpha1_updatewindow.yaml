# Production changes on four nights of the week, each cluster by its own clock, and not over the year's end.
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateWindow
metadata:
  name: nights
spec:
  targetSelector:
    matchLabels: {env: prod}
  allow:
  - {days: [Mon, Tue, Wed, Thu], start: "22:00", end: "04:00"}
  freezes:
  - {from: "2026-12-20T00:00:00Z", until: "2027-01-04T00:00:00Z", reason: year end}
