# Receives lines on TCP port 5240, stores them in a spool on each pod's own volume, and ships them
# to the Kafka topic "events"; see runnel-deploy(7).
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runnel-ingest
spec:
  serviceName: runnel-ingest
  replicas: 2
  selector:
    matchLabels: {app: runnel-ingest}
  template:
    metadata:
      labels: {app: runnel-ingest}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70 # longer than the tools' own --stop-timeout
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: runnel
          image: runnel:0.3.0 # replace it with your registry's name for the image
          args:
            - pp-listen 0.0.0.0:5240 | tag-origin | ev-spool spool | kafka-put -t events
          env:
            - {name: RUNNEL_BROKERS, value: "kafka:9092"}
          ports:
            - {name: lines, containerPort: 5240}
          readinessProbe:
            tcpSocket: {port: lines}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/runnel}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi} # more than the spool's --max-size
---
# Pods in the cluster connect to this address. It keeps their own addresses as the senders'.
apiVersion: v1
kind: Service
metadata:
  name: runnel-ingest
spec:
  clusterIP: None
  selector: {app: runnel-ingest}
  ports:
    - {name: lines, port: 5240}
