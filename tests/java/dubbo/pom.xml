<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>peers</artifactId>
    <version>0-SNAPSHOT</version>
    <relativePath>../peers</relativePath>
  </parent>
  <artifactId>dubbo</artifactId>
  <packaging>pom</packaging>
  <description>A Dubbo provider and a consumer, built from one source tree for each release of Dubbo</description>

  <modules>
    <module>3.3</module>
    <module>3.2</module>
  </modules>

  <properties>
    <!-- The 3.2 module sets its own. -->
    <dubbo.version>3.3.7</dubbo.version>
    <protobuf.version>4.33.6</protobuf.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo</artifactId>
      <version>${dubbo.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.curator</groupId>
      <artifactId>curator-x-discovery</artifactId>
      <version>5.9.0</version>
      <scope>runtime</scope>
      <exclusions>
        <exclusion>
          <groupId>ch.qos.logback</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <!-- Dubbo brings its own release of Netty. -->
        <exclusion>
          <groupId>io.netty</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- Triple needs it, even for plain Java interfaces. -->
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java</artifactId>
      <version>${protobuf.version}</version>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>2.0.20</version>
      <scope>runtime</scope>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>${project.basedir}/../src/main/java</sourceDirectory>
    <resources>
      <resource>
        <directory>${project.basedir}/../src/main/resources</directory>
      </resource>
    </resources>
  </build>
</project>
