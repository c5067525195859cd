{{ include "shop.job" (dict "name" "migrate" "events" "pre-install,pre-upgrade" "image" .Values.image) }}
---
{{ include "shop.job" (dict "name" "seed" "events" "post-install" "image" .Values.image) }}
---
{{ include "shop.job" (dict "name" "undo" "events" "pre-rollback" "image" .Values.image) }}
---
{{ include "shop.job" (dict "name" "smoke" "events" "test" "image" .Values.image) }}
