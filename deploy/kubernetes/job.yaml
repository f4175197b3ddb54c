# The operator starts the cluster, runs the job, and then removes the cluster.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: study
  namespace: facesphere
spec:
  job:
    spec:
      <<: &pod
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        volumes:
          - name: data
            persistentVolumeClaim: {claimName: data}
          - name: keys
            secret: {secretName: keys, defaultMode: 288} # 0440
      restartPolicy: OnFailure # a second try goes on from where the first stopped
      containers:
        - <<: &container
            image: registry.example.org/facesphere:0.1.0
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            resources:
              requests: {cpu: "1", memory: 3Gi}
              limits: {memory: 3Gi}
            volumeMounts:
              - {name: data, mountPath: /data}
              - {name: keys, mountPath: /keys, readOnly: true}
          name: job
          args:
            [facesphere, run, /data/scans, --out, /data/study,
             --scheduler, "tls://study-scheduler:8786"]
  cluster:
    spec:
      scheduler:
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: scheduler
              args:
                [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, ":8787"]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: study
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
      worker:
        replicas: 8
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: worker
              args:
                [dask, worker, "tls://study-scheduler:8786", --name, $(DASK_WORKER_NAME),
                 --nthreads, "1", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
