image: web:1
replicas: 1
region: none
licence: ""
# Without one, the chart draws one.
password: ""
limits: {cpu: 100m, memory: 64Mi}
global: {team: retail}
cache: {enabled: true}
sessions: {enabled: false}
