<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>dubbo</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>dubbo-3.3</artifactId>
</project>
