package updaterun

import (
	"testing"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

func TestOnlyAStopJumpsTheQueue(t *testing.T) {
	queue := priorityqueue.New[ctrl.Request]("test")
	defer queue.ShutDown()
	flip := func(name string, started bool) {
		was := &fleetv1.UpdateRun{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: fleetv1.UpdateRunSpec{Started: new(!started)}}
		is := was.DeepCopy()
		is.Spec.Started = &started
		queue.Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(is)})
		prioritizeStops(t.Context(), event.UpdateEvent{ObjectOld: was, ObjectNew: is}, queue)
	}
	flip("started", true)
	flip("stopped", false)

	g := gomega.NewWithT(t)
	g.Expect(queue.Len()).To(gomega.Equal(2))
	first, _ := queue.Get()
	g.Expect(first.Name).To(gomega.Equal("stopped"))
}
