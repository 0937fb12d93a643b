<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>dubbo</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>dubbo-3.2</artifactId>

  <properties>
    <dubbo.version>3.2.19</dubbo.version>
    <protobuf.version>3.25.5</protobuf.version>
  </properties>
</project>
