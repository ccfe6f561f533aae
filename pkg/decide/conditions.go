package decide

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
)

// verdict says why something does not work. A nil verdict means that it does.
type verdict struct{ reason, message string }

func because(reason, format string, args ...any) *verdict {
	// Messages quote agents and users, and one that is too long would have the status refused.
	const most = 2048
	message := fmt.Sprintf(format, args...)
	if len(message) > most {
		message = strings.ToValidUTF8(message[:most], "") + "..."
	}
	return &verdict{reason, message}
}

// listing is the verdict that there are faults, or nil if there are none.
func listing(reason string, faults []string) *verdict {
	if len(faults) == 0 {
		return nil
	}
	return because(reason, "%s", some(faults, "; "))
}

// conditionList builds an object's conditions, keeping the times of those that have not changed.
type conditionList struct {
	list, previous []metav1.Condition
	generation     int64
	now            time.Time
}

func (d *Decision) conditions(previous []metav1.Condition, generation int64) *conditionList {
	return &conditionList{previous: previous, generation: generation, now: d.now}
}

// ready adds the Ready condition: false with the verdict, or true with the message.
func (c *conditionList) ready(v *verdict, message string) *conditionList {
	if v != nil {
		c.add(v1beta1.ConditionReady, metav1.ConditionFalse, *v)
	} else {
		c.add(v1beta1.ConditionReady, metav1.ConditionTrue, verdict{v1beta1.ReasonReady, message})
	}
	return c
}

// warn adds a warning, if there is a verdict.
func (c *conditionList) warn(kind string, v *verdict) {
	if v != nil {
		c.add(kind, metav1.ConditionTrue, *v)
	}
}

func (c *conditionList) add(kind string, status metav1.ConditionStatus, v verdict) {
	since := metav1.NewTime(c.now.Truncate(time.Second))
	for _, previous := range c.previous {
		if previous.Type == kind && previous.Status == status {
			since = previous.LastTransitionTime
		}
	}
	c.list = append(c.list, metav1.Condition{
		Type: kind, Status: status, Reason: v.reason, Message: v.message,
		ObservedGeneration: c.generation, LastTransitionTime: since,
	})
}
