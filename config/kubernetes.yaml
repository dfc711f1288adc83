# A gateway in Kubernetes, with its records on its own volume. docs/deployment.md has the steps.
# It reads a Secret named lineage-gateway, with LINEAGE_POSTGRES and LINEAGE_JWT_SECRET.
# Before you raise `replicas`, add LINEAGE_STORE to that Secret, so that the gateways share a store.

apiVersion: v1
kind: ConfigMap
metadata:
  name: lineage-gateway
data:
  gateway.toml: |
    listen_host = "0.0.0.0"

    [retention]
    max_megabytes = 10240

    [log]
    format = "json"
---
apiVersion: v1
kind: Service
metadata:
  name: lineage-gateway
spec:
  selector:
    app.kubernetes.io/name: lineage-gateway
  sessionAffinity: ClientIP  # Trino's polls, and a lookup straight after a query, need the gateway that saw the query.
  ports:
    - {name: postgres, port: 6543}
    - {name: trino, port: 8543}
    - {name: api, port: 8000}
---
# Gives each gateway a name of its own, by which Prometheus can scrape it.
apiVersion: v1
kind: Service
metadata:
  name: lineage-gateway-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: lineage-gateway
  ports:
    - {name: api, port: 8000}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lineage-gateway
spec:
  serviceName: lineage-gateway-pods
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: lineage-gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lineage-gateway
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: lineage-gateway:latest  # Build it from the Dockerfile, and push it to your registry.
          args: [serve]
          env:
            - {name: LINEAGE_CONFIG, value: /etc/lineage-gateway/gateway.toml}
          envFrom:
            - secretRef: {name: lineage-gateway}
          ports:
            - {name: postgres, containerPort: 6543}
            - {name: trino, containerPort: 8543}
            - {name: api, containerPort: 8000}
          # There is no liveness probe. The supervisor restarts its own children, and a restart would end every session.
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:  # New clients keep coming until the Service has dropped this pod.
              exec: {command: [sleep, "5"]}
          resources:
            # No limit on the processor, since throttling the relay would stall queries.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/lineage-gateway}
            - {name: config, mountPath: /etc/lineage-gateway, readOnly: true}
            - {name: buffer, mountPath: /dev/shm}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: lineage-gateway}
        - name: buffer  # The journal's. It belongs to the pod, so it outlives a container that is killed.
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 25Gi}  # The store, a copy of it while `forget` compacts it, and the journal.
