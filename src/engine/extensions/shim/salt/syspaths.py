ROOT_DIR, CONFIG_DIR, CACHE_DIR, LOGS_DIR = "/", "/etc/salt", "/var/cache/salt", "/var/log/salt"
BASE_FILE_ROOTS_DIR, BASE_PILLAR_ROOTS_DIR = "/srv/salt", "/srv/pillar"
