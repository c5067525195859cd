package standin

import "sigs.k8s.io/controller-runtime/pkg/client"

// PID returns the id of a Deployment's process, or 0 while there is none.
func (p *Pods) PID(deployment client.ObjectKey) int {
	if pod := p.running()[workload{ObjectKey: deployment}]; pod != nil {
		if process := pod.current().process; process != nil {
			return process.Pid
		}
	}
	return 0
}

// ReadyProgram returns the path of the program that a Deployment runs, or "" while that is not ready.
func (p *Pods) ReadyProgram(deployment client.ObjectKey) string {
	if pod := p.running()[workload{ObjectKey: deployment}]; pod != nil {
		if state := pod.current(); state.progress == Done {
			return state.program
		}
	}
	return ""
}
