package standin

import "sigs.k8s.io/controller-runtime/pkg/client"

// PID returns the id of a Deployment's process, or 0 while there is none.
func (p *Pods) PID(deployment client.ObjectKey) int {
	if pod := p.snapshot()[workload{ObjectKey: deployment}]; pod != nil {
		if process := pod.current().process; process != nil {
			return process.Pid
		}
	}
	return 0
}
