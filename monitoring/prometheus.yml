# Scrapes a broker on this host, and evaluates the alert rules. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: towline
    # If the broker has users: one of its `http-viewers`.
    # basic_auth: { username: prometheus, password_file: /etc/prometheus/towline.password }
    static_configs:
      # List a broker and its standbys together, under a group of their own.
      - targets: ["127.0.0.1:8161"]
        labels: { group: main }
